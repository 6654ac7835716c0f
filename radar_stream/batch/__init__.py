"""Many captures, one task each, on local processes or a Dask cluster. See docs/batch.md.

The parent finds the captures (`sources`), gives each its options (`options`) and its folder
(`store`), and hands out the jobs (`runner`) to an executor (`pool`, `cluster`). A worker replays
into a draft (`job`), and only the parent moves that into place.
"""
