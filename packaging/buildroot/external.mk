include $(BR2_EXTERNAL_WISPROF_PATH)/package/wisprof/wisprof.mk
