"""nechain compress: store a history in a .nec archive."""

import sys
from pathlib import Path
from typing import Annotated

from nechain.cli.common.input_protection import check_not_an_input, input_files
from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath
from nechain.cli.common.output import (
    OUTPUT,
    ForceFlag,
    JsonFlag,
    Switch,
    check_json_is_alone,
    print_json,
    print_notes,
)
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.support.errors import InputError
lazy from nechain.archive.appending import append_source
lazy from nechain.archive.compression import store
lazy from nechain.archive.segments import CompressionSettings
lazy from nechain.models.chain.files import load


def compress(
    data: DataPath,
    /,
    *,
    output: Annotated[str | None, OUTPUT] = None,
    fast: Switch = False,
    model: Path | None = None,
    append: Switch = False,
    verify: bool = True,
    block_events: int | None = None,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Store a history in a .nec archive. A table keeps every row, column and value.

    With --topology-only, just the times, labels and events are kept.

    Example: nechain compress contacts.csv -o contacts.nec

    Parameters
    ----------
    output
        The archive to write, or - for standard output. The default is DATA with .nec added, or
        standard output if DATA is -.
    fast
        Use a simpler model, which is much faster and compresses less.
    model
        Code the history under the chain in this model file.
    append
        Add DATA to the existing archive named by --output. It must be later than all that is there.
    verify
        Decode each block again before accepting it.
    block_events
        The least events in a block. The default is a million.
    """
    output = _destination(data, output, append=append, json=json)
    check_not_an_input(output, input_files({"data": data, "model": model, "options": options}))
    chain = None if model is None else load(model)
    reading, shaping = options.reading(), options.shaping()
    with parallel.executor() as executor:
        settings = CompressionSettings(
            chain, fast, options.topology_only, verify, block_events, executor
        )
        if append:
            result = append_source(output, data, reading, shaping, settings)
        else:
            result = store(data, output, reading, shaping, settings, overwrite=force)
    print_notes(result.notes)
    if json:
        print_json({"output": output, **result.to_dict()})
    else:
        print_notes([f"Stored {result}" + f" as {output}" * (output != "-") + "."])


def _destination(data: str, output: str | None, *, append: bool, json: bool) -> str:
    if append and output is None:
        raise InputError("--append needs -o ARCHIVE, the archive to add to")
    if output is None:
        named = Path(data) if Path(data).name not in ("", "..") else Path(data).resolve()
        output = "-" if data == "-" else f"{named}.nec"
    check_json_is_alone(output, json)
    if output == "-" and sys.stdout.isatty():
        raise InputError("an archive is not for a terminal; give -o FILE, or redirect the output")
    return output
