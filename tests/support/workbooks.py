"""Reads a workbook back, with another library than the one that wrote it."""

import openpyxl


def read(path):
    """Each sheet's rows, as lists of the values that are not empty. Fails on a formula or a link."""
    sheets = {}
    for sheet in openpyxl.load_workbook(path):
        assert not [cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f" or cell.hyperlink]
        rows = ([value for value in row if value is not None and value != ""] for row in sheet.values)
        sheets[sheet.title] = [row for row in rows if row]
    return sheets


def row_of(rows, first):
    """The rest of the first row that starts with this value."""
    return next(row[1:] for row in rows if row[0] == first)


def text_of(rows):
    return "\n".join(str(value) for row in rows for value in row)
