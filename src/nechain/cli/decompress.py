"""nechain decompress: restore a history from a .nec archive."""

from typing import Annotated

from nechain.cli.common.output import (
    HYPHENS,
    OUTPUT,
    ForceFlag,
    JsonFlag,
    check_json_is_alone,
    print_json,
    print_notes,
)
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.support.wording import listed
lazy from nechain.archive.decompression import restore


def decompress(
    archive: Annotated[str, HYPHENS],
    /,
    *,
    output: Annotated[str, OUTPUT] = "-",
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Restore the table that an archive was made from, or else its history.

    Example: nechain decompress contacts.nec -o contacts.csv

    Parameters
    ----------
    archive
        A .nec archive, or - for standard input.
    output
        The file to write, or - for standard output. A table of text keeps its header, its
        comments and, unless the name ends in .csv or .tsv, its separator. The name may also end
        in .jsonl, .parquet or .xlsx, or for the history alone in .gexf or .dgs.
    """
    check_json_is_alone(output, json)
    with parallel.executor() as executor:
        left_out = restore(archive, output, overwrite=force, executor=executor)
    if left_out:
        print_notes([f"the archive also holds {listed(left_out)}, which nechain convert can write"])
    if json:
        print_json({"output": output})
