"""What the tools' formats share."""
