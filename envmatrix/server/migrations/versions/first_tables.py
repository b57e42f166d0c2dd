"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "stacks",
        Column("name", Text, primary_key=True),
        Column("latest", Integer, nullable=False),
    )
    op.create_table(
        "versions",
        Column("id", Integer, primary_key=True),
        Column("name", Text, ForeignKey("stacks.name"), nullable=False),
        Column("number", Integer, nullable=False),
        Column("group_name", Text, nullable=False),
        Column("content", Text, nullable=False),
        Column("fingerprint", Text, nullable=False, index=True),
        Column("haystack", Text, nullable=False),
        Index("ix_versions_number", "name", "number", unique=True),
        Index("ix_versions_content", "name", "content", unique=True),
    )
    op.create_table(
        "pins",
        Column("version", Integer, ForeignKey("versions.id"), primary_key=True),
        Column("record", Text, nullable=False),
        Column("pin", Text, nullable=False),
    )
    op.create_table(
        "members",
        Column("version", Integer, ForeignKey("versions.id"), primary_key=True),
        Column("name", Text, primary_key=True),
        Column("sha256", Text, nullable=False),
        Column("size", BigInteger, nullable=False),
    )
    op.create_table(
        "moves",
        Column("id", Integer, primary_key=True),
        Column("name", Text, ForeignKey("stacks.name"), nullable=False, index=True),
        Column("record", Text, nullable=False),
    )
    op.create_table(
        "runs",
        Column("id", Integer, primary_key=True),
        Column("key", Text, nullable=False, unique=True),
        Column("group_name", Text, nullable=False),
        Column("hardware", Text, nullable=False),
        Column("driver", Text, nullable=False),
        Column("record", Text, nullable=False),
        Column("document", Text, nullable=False),
    )
    op.create_table(
        "results",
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
        Index("ix_results_key", "key", "group_name", unique=True),
    )
    op.create_table(
        "flags",
        Column("id", Integer, primary_key=True),
        Column("is_withdrawn", Boolean, nullable=False),
        Column("record", Text, nullable=False),
    )
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True),
        Column("record", Text, nullable=False),
    )
    op.create_table(
        "tokens",
        Column("id", Integer, primary_key=True),
        Column("sha256", Text, nullable=False, unique=True),
        Column("is_revoked", Boolean, nullable=False),
        Column("record", Text, nullable=False),
    )
