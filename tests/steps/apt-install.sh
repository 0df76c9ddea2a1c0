# Installs Debian packages, as root, without starting the services in them: the tests start their
# own servers on loopback.
set -euo pipefail

# Debian asks this program before it starts a service, and 101 means no. A machine that has its own
# policy, as container images do, keeps it.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
  trap 'rm $policy' EXIT
  printf '#!/bin/sh\nexit 101\n' >$policy
  chmod +x $policy
fi

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
