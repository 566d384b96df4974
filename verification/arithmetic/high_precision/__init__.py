"""Running a user's function on exact fractions and on intervals of many digits."""
