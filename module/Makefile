# make KDIR=/path/to/the/kernel's/build/folder ARCH=arm CROSS_COMPILE=arm-linux-gnueabihf-

KDIR ?= /lib/modules/$(shell uname -r)/build

modules clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@

.PHONY: modules clean
