"""Which versions and results a query is about, as SQL."""

from __future__ import annotations

from sqlalchemy import ColumnElement, FromClause, and_, exists, false, or_, select, true

from envmatrix.registry.conditions import AllOf, AnyOf, Condition, Keyword, MeasuredOn, Not, Phrase
from envmatrix.registry.storage import Groups
from envmatrix.server.tables import keywords, results, versions

_PREFIXES_A_QUERY = 100  # SQLite limits the depth of an expression to 1,000


def within(table: FromClause, groups: Groups) -> ColumnElement[bool]:
    return true() if groups is None else table.c.group_name.in_(groups)


def meets(condition: Condition, groups: Groups) -> ColumnElement[bool]:
    """A test of a row of `versions`, by a caller who may see the results of these groups."""
    match condition:
        case Keyword(prefixes):
            starts = range(0, len(prefixes), _PREFIXES_A_QUERY)
            batches = (prefixes[start : start + _PREFIXES_A_QUERY] for start in starts)
            queries = (select(keywords.c.version).where(starts_with(*batch)) for batch in batches)
            return or_(false(), *map(versions.c.id.in_, queries))
        case Phrase(needle):
            return versions.c.haystack.contains(needle, autoescape=True)
        case MeasuredOn(hardware):
            return exists().where(
                results.c.stack_key.in_([versions.c.checksum, versions.c.fingerprint]),
                results.c.hardware.in_(hardware),
                is_counted(groups),
            )
        case AnyOf(parts):
            return or_(false(), *(meets(part, groups) for part in parts))
        case AllOf(parts):
            return and_(true(), *(meets(part, groups) for part in parts))
        case Not(part):
            return ~meets(part, groups)


def starts_with(*prefixes: str) -> ColumnElement[bool]:
    """A test of a row of `keywords`. Unlike LIKE, a range uses the index in both databases."""
    word = keywords.c.word
    return or_(*(and_(word >= prefix, word < f"{prefix}\U0010ffff") for prefix in prefixes))


def is_counted(groups: Groups) -> ColumnElement[bool]:
    """A result without a checksum gives way to a copy that has one, as in `evidence.distinct`."""
    copy = results.alias("copy")
    has_exact_copy = exists().where(
        copy.c.key == results.c.key, copy.c.stack_key != copy.c.fingerprint, within(copy, groups)
    )
    is_exact = results.c.stack_key != results.c.fingerprint
    return and_(within(results, groups), or_(is_exact, ~has_exact_copy))
