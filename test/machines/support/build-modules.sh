#!/bin/sh
# Debian configures its user-mode kernel without nftables' address families, NAT and route lookups, which its other kernels
# have. They are all modules, so this compiles those alone, from the source and the configuration of that same kernel.
# Takes the source's archive, the gzipped configuration, and the directory for the modules. It works in the current one.
set -eu
archive=$1 configuration=$2 output=$3

modules="netfilter/nf_tables netfilter/nf_nat netfilter/nft_chain_nat netfilter/nft_nat netfilter/nft_masq netfilter/nft_redir
  netfilter/nft_fib netfilter/nft_fib_inet netfilter/nft_reject_inet
  ipv4/netfilter/nft_fib_ipv4 ipv4/netfilter/nft_reject_ipv4 ipv6/netfilter/nft_fib_ipv6 ipv6/netfilter/nft_reject_ipv6"

mkdir linux
tar --extract --file "$archive" --directory linux --strip-components 1 --wildcards --no-wildcards-match-slash \
  '*/Makefile' '*/Kbuild' '*/arch/um' '*/arch/x86' '*/include' '*/kernel' '*/lib' '*/net' '*/scripts' '*/security' '*/tools/include' \
  --wildcards-match-slash '*/Kconfig*'
cd linux
gzip --decompress --stdout "$configuration" >.config
scripts/config --enable NF_TABLES_IPV4 --enable NF_TABLES_IPV6 --enable NF_TABLES_INET --module NF_TABLES_BRIDGE \
  --module NFT_NAT --module NFT_FIB_IPV4 --module NFT_FIB_IPV6 --module NFT_FIB_INET \
  --disable DEBUG_INFO_DWARF_TOOLCHAIN_DEFAULT --enable DEBUG_INFO_NONE

# The rest of the kernel is not built, so the modules' symbols are resolved only when they are loaded.
build() { make --silent --jobs="$(nproc)" ARCH=um KBUILD_MODPOST_WARN=1 "$@"; }
build olddefconfig
build modules_prepare
# shellcheck disable=SC2046,SC2086
build M=net $(printf '%s.ko ' $modules)
mkdir -p "$output"
for module in $modules; do cp "net/$module.ko" "$output"; done
