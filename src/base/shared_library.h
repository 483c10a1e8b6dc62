/*
 * Libraries that are loaded when first needed, since each one that is linked slows every start of `record`.
 *
 *   #define FUNCTIONS(X) X(first) X(second)
 *   static struct { FUNCTIONS(WISP_LIBRARY_POINTER) } library;
 *   wisp_load_library("libname.so.1", FUNCTIONS(WISP_LIBRARY_NAME), &library);
 */
#pragma once

#include "base/util.h"

#define WISP_LIBRARY_POINTER(function) __typeof__(function) *(function);
#define WISP_LIBRARY_NAME(function) #function " "

/* Fills in one pointer for each name; each name ends with a space. False if the library or a function is missing. */
bool wisp_load_library(const char *file, const char *names, void *pointers);
