"""The lab: Debian's ARM kernels under QEMU, for what a workstation cannot or must not show. See docs/testing.md."""
