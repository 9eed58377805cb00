"""nechain paper: rerun the paper's experiments."""

from pathlib import Path
from typing import Annotated

from nechain.cli.common.output import (
    OUTPUT,
    ForceFlag,
    JsonFlag,
    print_json,
    print_notes,
)
from nechain.report.paper import (
    FIGURE_NAMES,
    CaptionedTable,
    Experiments,
    draw_figures,
    run_experiments,
)
from nechain.support.atomic import write_together
from nechain.support.errors import InputError
from nechain.support.seeds import settle_seed

_TABLE_NAMES = ("table1", "table2", "table3", "table4")
_FILES = (*(f"{name}.csv" for name in _TABLE_NAMES), *(f"{name}.png" for name in FIGURE_NAMES))


def paper(
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    seed: int = 1,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Rerun tables 1 to 4 and figures 1 to 3 of Farzaneh and Coon (2022).

    Example: nechain paper -o results

    Parameters
    ----------
    output
        A folder for the tables, as CSV, and the figures. Without one, the tables are only printed.
    seed
        Fixes the random schedules and the histories.
    """
    seed = settle_seed(seed)
    if output is not None:
        _check_folder(output, force)
    experiments = run_experiments(seed)
    files = [] if output is None else _write(experiments, output, force)
    tables = dict(zip(_TABLE_NAMES, experiments.tables, strict=True))
    if json:
        rows = {name: table.frame.to_dicts() for name, table in tables.items()}
        print_json({"seed": seed, **rows, "files": files})
    else:
        print("\n\n".join(_as_text(*numbered) for numbered in enumerate(tables.values(), start=1)))
        print_notes([f"\nWrote {len(files)} files to {output}"] if files else [])


def _check_folder(folder: Path, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is not a folder")
    for name in _FILES:
        if (folder / name).exists() and not force:
            raise InputError(f"{folder / name}: already exists; use --force to replace it")


def _write(experiments: Experiments, folder: Path, force: bool) -> list[str]:
    contents = [table.frame.write_csv().encode() for table in experiments.tables]
    contents += draw_figures(experiments)
    by_name = dict(zip(_FILES, contents, strict=True))
    write_together(folder, by_name, replaceable=_FILES if force else ())
    return [str(folder / name) for name in _FILES]


def _as_text(number: int, table: CaptionedTable) -> str:
    rows = [table.frame.columns, *table.frame.rows()]
    lines = [
        "".join(f"{cell:>12.4f}" if isinstance(cell, float) else f"{cell:>12}" for cell in row)
        for row in rows
    ]
    return "\n".join([f"Table {number}. {table.caption}", *lines])
