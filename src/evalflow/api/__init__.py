"""evalflow from Python: whole runs, and one text at a time. `evalflow` exports the names."""
