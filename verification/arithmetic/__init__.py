"""Running a user's function in high precision, on symbols, or on intervals."""
