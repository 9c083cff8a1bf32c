from plumewatch.cli import main

raise SystemExit(main())
