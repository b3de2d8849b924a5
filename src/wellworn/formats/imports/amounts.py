"""Cells that hold a number with a currency, a percent sign or a unit: `$1,250.50`, `12%`."""

import re
import unicodedata
from typing import NamedTuple

from wellworn.formats.imports.items import cell_value

_CURRENCY = (
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥₹₩₽₺₪₫฿₱₦₴]|kr\.?|zł|Kč|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD"
    r"|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|SGD|HKD|KRW"
)
_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹"}
_GROUPS_BY_COMMA = ("$", "£", "¥", "₹", "₩")
_MAGNITUDES = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "B": 1e9, "bn": 1e9}
# Units that convert exactly: each one's dimension and size. "m" may be metres or minutes.
_SCALES = {
    unit: (dimension, size)
    for dimension, sizes in {
        "time": {
            "ms": 0.001,
            "s sec secs second seconds": 1,
            "min mins minute minutes": 60,
            "h hr hrs hour hours": 3600,
            "day days": 86_400,
            "week weeks": 604_800,
        },
        "mass": {"mg": 0.001, "g": 1, "kg": 1000, "oz": 28.349523125, "lb lbs": 453.59237},
        "length": {"mm": 0.001, "cm": 0.01, "km": 1000, "ft": 0.3048, "mi mile miles": 1609.344},
        "volume": {"ml mL": 0.001, "l L": 1},
    }.items()
    for units, size in sizes.items()
    for unit in units.split()
}
_OTHER_UNITS = "m|m2|km/h|mph|°[CF]?|[kKMGT]i?B|bytes|[kMG]?Hz|k?Wh?|px|months?|years?|tokens|pcs"
_UNIT = "|".join([*_SCALES, _OTHER_UNITS, "%"])
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<before>{_CURRENCY}) ?(?P<inner_sign>-?))?"
    r"(?P<digits>\.?\d(?:[\d.,' ]{0,24}\d)?)"
    rf"(?: ?(?P<unit>{_UNIT})|(?P<magnitude>[kKmMB]|bn)?(?: ?(?P<after>{_CURRENCY}))?)"
)
_ONE_SEPARATOR = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_DECIMALS = re.compile(r"(?:\d+|.*[., '].*)([.,])(?:\d\d?|\d{4,})")


class Amount(NamedTuple):
    number: float
    unit: str | None


class UnclearAmount(Exception):
    """Reading it as a number would be a guess."""


class AmountColumns:
    """Reads one table's amounts. A column's numbers are all in the first unit that it names.

    Its earlier cells may also show whether `3.400` has thousands or decimals.
    """

    def __init__(self) -> None:
        self._units: dict[str, str] = {}
        self._decimal_marks: dict[str, str] = {}
        self._doubted: set[str] = set()

    def read(self, column: str, cell: str) -> Amount | None:
        if (amount := _amount(cell, self._decimal_marks.get(column))) is None:
            return None
        if decimals := _DECIMALS.fullmatch(re.sub(r"^\D+|\D+$", "", cell)):
            self._decimal_marks[column] = decimals[1]
        if amount.unit is None:
            return amount
        number, unit = amount.number, self._units.setdefault(column, amount.unit)
        if unit.removesuffix("s") != amount.unit.removesuffix("s"):
            ours, theirs = _SCALES.get(unit), _SCALES.get(amount.unit)
            if not (ours and theirs and ours[0] == theirs[0]):
                raise UnclearAmount(f"the column {column} is in {unit}, and {cell!r} is not")
            number *= theirs[1] / ours[1]
        return Amount(_rounded(number), unit)

    def is_first_doubt(self, column: str) -> bool:
        is_first = column not in self._doubted
        self._doubted.add(column)
        return is_first


def is_amount(cell: str) -> bool:
    try:
        return _amount(cell) is not None
    except UnclearAmount:
        return True


def _rounded(number: float) -> float:
    """Without the last digit's noise, and whole if it can be."""
    number = float(f"{number:.15g}")
    return int(number) if number.is_integer() else number


def _amount(cell: str, decimal_mark: str | None = None) -> Amount | None:
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-").replace("’", "'")
    is_debit = text.startswith("(") and text.endswith(")")  # As accountants write a minus.
    if not (parts := _AMOUNT.fullmatch(text[1:-1] if is_debit else text)):
        return None
    currency, unit, magnitude = parts["before"] or parts["after"], parts["unit"], parts["magnitude"]
    if currency and unit == "m":
        unit, magnitude = None, unit
    if (currency and unit) or (not currency and (magnitude or is_debit)):
        return None
    currency, digits = _SIGNS.get(currency, currency), re.sub(r"^\.", "0.", parts["digits"])
    if separator := _ONE_SEPARATOR.fullmatch(digits):
        if decimal_mark:
            digits = digits.replace(separator[1], "." if separator[1] == decimal_mark else "")
        elif parts["before"] and currency in _GROUPS_BY_COMMA:
            digits = digits.replace(",", "")
        elif currency or separator[1] == ",":
            raise UnclearAmount(f"{cell!r} may have thousands or decimals; write it as 1234.5")
    if currency == "₹" and decimal_mark != ",":  # Lakhs and crores are grouped in twos.
        digits = digits.replace(",", "")
    number = cell_value(digits)
    if not isinstance(number, int | float):
        return None
    if is_debit or "-" in (parts["sign"], parts["inner_sign"]):
        number = -number
    if unit == "%":
        return Amount(number / 100, "fraction")
    return Amount(number * _MAGNITUDES.get(magnitude, 1), currency or unit)
