# For find_package(wisprof). Gives the targets wisprof::wisprof (shared) and wisprof::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/wisprof-targets.cmake)
