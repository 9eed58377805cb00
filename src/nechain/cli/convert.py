"""nechain convert: rewrite a history in another format."""

from typing import Annotated

from cyclopts import Parameter

from nechain.cli.common.data import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import ForceFlag, JsonFlag, print_json
from nechain.formats.writing import check_name, write
from nechain.support.errors import InputError


def convert(
    data: DataPath,
    /,
    *,
    output: Annotated[str, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)] = "-",
    options: DataOptions = NO_OPTIONS,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Rewrite a history in another format. The result reads back equal, with no options.

    Example: nechain convert snapshots.tar.gz -o history.gexf

    Parameters
    ----------
    output
        The file to write: .csv, .tsv, .jsonl, .parquet, .xlsx, .gexf or .dgs, perhaps with .gz,
        .bz2 or .xz; or - for CSV on standard output.
    """
    if json and output == "-":
        raise InputError("--json needs -o FILE, since the table would share standard output")
    check_name(output)
    history = load(data, options)
    write(history, output, overwrite=force)
    if json:
        print_json({"output": output, "nodes": history.nodes, "events": history.events})
