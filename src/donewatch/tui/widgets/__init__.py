"""Each widget is handed a model and draws only its visible lines."""
