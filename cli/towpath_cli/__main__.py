"""`python -m towpath_cli`, the same as `towpath`."""

from towpath_cli import main

if __name__ == "__main__":
    main()
