#!/bin/sh
# Runs a script under torchrun on two hosts, which are namespaces of this one joined by a link.
# usage: [RATE=1gbit] [RANKS_EACH=2] tools/on_two_hosts.sh SCRIPT [ARGUMENT ...]
set -e
[ "$IS_ISOLATED" ] || IS_ISOLATED=1 exec unshare --map-root-user --net --mount "$0" "$@"

mount -t tmpfs none /run
ip link add link0 type veth peer name link1
for node in 0 1; do
    ip netns add host$node
    ip link set link$node netns host$node
    ip -n host$node address add 10.77.0.$((node + 1))/24 dev link$node
    ip -n host$node link set lo up
    ip -n host$node link set link$node up
    [ -z "$RATE" ] ||
        tc -n host$node qdisc add dev link$node root tbf rate "$RATE" burst 256kb latency 100ms
done

# Each has its own name, processes and shared memory, so that MPI has only the link.
on_host() {
    node=$1 && shift
    ip netns exec host$node unshare --uts --ipc --mount --pid --fork --mount-proc sh -ec '
        hostname host$0 && mount -t tmpfs none /dev/shm && "$@"' $node \
        python -m rushlight -m torch.distributed.run --nnodes 2 --node-rank $node \
        --nproc-per-node "${RANKS_EACH:-1}" --master-addr 10.77.0.1 "$@"
}
on_host 1 "$@" &
on_host 0 "$@"
wait $!
echo "host 1 received $(ip netns exec host1 cat /sys/class/net/link1/statistics/rx_bytes) bytes"
