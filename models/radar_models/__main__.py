import sys

from radar_models.cli import main

if __name__ == "__main__":
    sys.exit(main())
