"""Models and logs in files, and models as Gymnasium environments."""
