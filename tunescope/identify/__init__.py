"""Works out which device a name, a report or a file means."""
