from csj_ray.cli.main import program

raise SystemExit(program())
