"""Results as aligned text."""

from .measure import Spread

Cell = str | int | float | Spread
Row = dict[str, Cell]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def text(cell: Cell) -> str:
    if isinstance(cell, Spread):
        return f"{number(cell.median)} ({number(cell.least)}-{number(cell.most)})"
    return cell if isinstance(cell, str) else number(cell)


def render(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [[column.replace("_", " ") for column in columns]]
    lines += [[text(row.get(column, "")) for column in columns] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
