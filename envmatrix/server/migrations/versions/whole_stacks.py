"""Tell stacks apart by their checksums, and find versions by their keywords.

This only makes room. `indexing.catch_up` then fills it from the stored pins and runs.
"""

from alembic import op
from sqlalchemy import Boolean, Column, ForeignKey, Integer, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("versions", Column("checksum", Text))
    op.add_column("versions", Column("minimum_driver", Text))
    op.create_index("ix_versions_checksum", "versions", ["checksum"])
    op.create_table(
        "keywords",
        Column("word", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
        Column("version", Integer, ForeignKey("versions.id"), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.add_column("runs", Column("is_upgrade", Boolean))
    op.create_table(
        "run_stacks",
        Column("stack_key", Text, primary_key=True),
        Column("record", Text, nullable=False),
    )
    op.add_column("results", Column("stack_key", Text, nullable=False, server_default=""))
    op.add_column("results", Column("run", Text, nullable=False, server_default=""))
    op.create_index("ix_results_stack_key", "results", ["stack_key", "hardware"])
    op.drop_index("ix_results_key", "results")
    op.create_index(
        "ix_results_key", "results", ["key", "group_name", "stack_key", "run"], unique=True
    )
