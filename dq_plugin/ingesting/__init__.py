"""Append files and extracts to a table in batches, and account for every row."""

from dq_plugin.ingesting.ledger import Batch
from dq_plugin.ingesting.offering import Offer, ingest
from dq_plugin.ingesting.releasing import release
from dq_plugin.ingesting.withdrawing import withdraw

__all__ = ["Batch", "Offer", "ingest", "release", "withdraw"]
