"""A model as Python, C, SQL or a spreadsheet's formula. docs/exports.md is the user's guide.

An export turns the model's trees into a `Snippet`, with each operator as `spellings` writes
it, and then gives names to the parts that are repeated or too large for the language.
"""

from gpcore.discover.export.c import to_c
from gpcore.discover.export.excel import TooLongForACell, excel_instructions, to_excel
from gpcore.discover.export.python import to_python
from gpcore.discover.export.sql import to_sql

__all__ = ["TooLongForACell", "excel_instructions", "to_c", "to_excel", "to_python", "to_sql"]
