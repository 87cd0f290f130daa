"""Other windows on the same memory."""
