"""`python -m emosight` is the `emosight` command."""

from emosight.cli import main

if __name__ == "__main__":
    main(prog_name="emosight")
