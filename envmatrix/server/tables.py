"""The tables as they stand. A change here needs a migration too, and a test compares the two.

A `record` is a value of `model.registry`, or a `Token`, as JSON. The other columns help to find it.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

METADATA = MetaData()

stacks = Table(
    "stacks",
    METADATA,
    Column("name", Text, primary_key=True),
    Column("latest", Integer, nullable=False),
)
versions = Table(
    "versions",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("name", Text, ForeignKey("stacks.name"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("group_name", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("haystack", Text, nullable=False),  # `conditions.haystack`
    Column("checksum", Text, index=True),  # empty if not known, and null until it was derived
    Column("minimum_driver", Text),
    Index("ix_versions_number", "name", "number", unique=True),
    Index("ix_versions_content", "name", "content", unique=True),
)
# Apart from `versions`, so that a search reads a tenth of the bytes.
pins = Table(
    "pins",
    METADATA,
    Column("version", Integer, ForeignKey("versions.id"), primary_key=True),
    Column("record", Text, nullable=False),
    Column("pin", Text, nullable=False),
)
# A version's `conditions.keywords`. They sort by their bytes, so that a prefix is a range.
keywords = Table(
    "keywords",
    METADATA,
    Column("word", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("version", Integer, ForeignKey("versions.id"), primary_key=True),
    sqlite_with_rowid=False,
)
members = Table(
    "members",
    METADATA,
    Column("version", Integer, ForeignKey("versions.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("sha256", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
)
moves = Table(
    "moves",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("name", Text, ForeignKey("stacks.name"), nullable=False, index=True),
    Column("record", Text, nullable=False),
)
runs = Table(
    "runs",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("group_name", Text, nullable=False),
    Column("hardware", Text, nullable=False),
    Column("driver", Text, nullable=False),
    Column("record", Text, nullable=False),
    Column("document", Text, nullable=False),
    Column("is_upgrade", Boolean),  # null until its contents were derived
)
# What a flag needs to know of a stack that was measured, and perhaps never pinned.
run_stacks = Table(
    "run_stacks",
    METADATA,
    Column("stack_key", Text, primary_key=True),
    Column("record", Text, nullable=False),
)
results = Table(
    "results",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False),
    Column("group_name", Text, nullable=False),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("title", Text, nullable=False),
    Column("hardware", Text, nullable=False, index=True),
    Column("driver", Text),
    Column("rounds", Integer, nullable=False),
    Column("log_speedup", Double),
    Column("log_low", Double),
    Column("record", Text, nullable=False),
    Column("stack_key", Text, nullable=False, server_default=""),
    Column("run", Text, nullable=False, server_default=""),  # empty for a pin's evidence
    Index("ix_results_stack_key", "stack_key", "hardware"),
    Index("ix_results_key", "key", "group_name", "stack_key", "run", unique=True),
)
flags = Table(
    "flags",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("is_withdrawn", Boolean, nullable=False),
    Column("record", Text, nullable=False),
)
events = Table(
    "events",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("record", Text, nullable=False),
)
tokens = Table(
    "tokens",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("sha256", Text, nullable=False, unique=True),
    Column("is_revoked", Boolean, nullable=False),
    Column("record", Text, nullable=False),
)
