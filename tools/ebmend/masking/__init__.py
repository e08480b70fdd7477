"""Keep secrets out of reports, comments and the logs that are stored with them."""

from ebmend.masking.masker import Masker

__all__ = ["Masker"]
