"""Keep secrets out of reports, comments and the logs that are stored with them."""

from ebmend.masking.masker import Masker
from ebmend.masking.patterns import MASK

__all__ = ["MASK", "Masker"]
