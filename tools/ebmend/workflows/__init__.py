"""One module for each job that users ask for. The commands, the API and the bot all call these."""
