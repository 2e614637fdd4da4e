# Turns the sandbox on: docker compose --file compose.yaml --file compose.sandbox.yaml up
services:
  api:
    environment:
      TOWPATH_SANDBOX: bubblewrap # so that it offers the coder and accepts a check

  runner:
    environment:
      TOWPATH_SANDBOX: bubblewrap
    # Docker's defaults forbid bubblewrap a user namespace, its mounts and a /proc. Lifting them weakens the container.
    security_opt: ["seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]
    pids_limit: 4096
