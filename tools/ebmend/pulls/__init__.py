"""Pull requests and issues: what is proposed, what was reported on them, and what ebmend says there."""
