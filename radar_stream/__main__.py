from radar_stream.cli import main

raise SystemExit(main())
