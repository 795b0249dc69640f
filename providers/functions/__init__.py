"""Python functions as providers, for the test kit and for embedding."""
