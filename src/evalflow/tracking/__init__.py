"""Copy finished runs to MLflow, fetch them back, and open its UI. No other package uses MLflow.

Nothing is imported here, so that `process` can start MLflow before the rest of evalflow loads.
"""
