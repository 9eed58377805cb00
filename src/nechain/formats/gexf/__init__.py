"""GEXF, Gephi's format: versions 1.1 to 1.3 are read, and 1.3 is written."""

from nechain.formats.gexf.reading import read_gexf as read_gexf
from nechain.formats.gexf.writing import write_gexf as write_gexf
