"""What release 0.1.0 promised. These tests use public names only, so no change to the code should need to edit them."""
