"""From a failed test to the patch that mends it, and to a build that shows whether it did."""
