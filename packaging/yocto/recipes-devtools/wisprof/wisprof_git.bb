# The lean build, from the last commit of the checkout that holds this layer. It has not been built with BitBake.

SUMMARY = "CPU profiler for embedded Linux"
DESCRIPTION = "wisprof gives whole call stacks on the kernel that the device already has."
SECTION = "devel"
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://LICENSE;md5=43ce3117e7b25bcee5c87b8bc4eb0b70"

SRC_URI = "git://${WISPROF_CHECKOUT};protocol=file;usehead=1;nobranch=1"
SRCREV = "${AUTOREV}"
PV = "0.1.0+git${SRCPV}"
S = "${WORKDIR}/git"

inherit cmake

EXTRA_OECMAKE = "-DWISPROF_LEAN=ON"

PACKAGECONFIG ??= "oprofile-names"
PACKAGECONFIG[oprofile-names] = "-DWISPROF_OPROFILE_NAMES=ON,-DWISPROF_OPROFILE_NAMES=OFF"
RCONFLICTS:${PN} = "${@bb.utils.contains('PACKAGECONFIG', 'oprofile-names', 'oprofile', '', d)}"

FILES:${PN} += "${datadir}/bash-completion ${datadir}/zsh"
