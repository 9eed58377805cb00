"""nechain convert: rewrite a history in another format."""

from typing import Annotated

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import (
    OUTPUT,
    ForceFlag,
    JsonFlag,
    check_json_is_alone,
    print_json,
    print_notes,
)
from nechain.formats.writing import check_name, unwritten, write
from nechain.support.wording import listed


def convert(
    data: DataPath,
    /,
    *,
    output: Annotated[str, OUTPUT] = "-",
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
        .bz2, .xz or .zst; or - for CSV on standard output.
    """
    check_json_is_alone(output, json)
    check_name(output)
    history = load(data, options)
    write(history, output, overwrite=force)
    if lost := unwritten(history, output):
        print_notes([f"{output} cannot hold {listed(lost)}; a table or GEXF can"])
    if json:
        print_json({"output": output, "nodes": history.nodes, "events": history.events})
