import sys

from toolformer_ray.cli.main import main

sys.exit(main())
