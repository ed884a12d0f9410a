"""``python -m drncli``, which is also how torchrun starts the command line."""

from drncli.cli import main

if __name__ == "__main__":
    main()
