"""What users declare and read: names, validation and labels."""
