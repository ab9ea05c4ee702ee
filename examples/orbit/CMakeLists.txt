# The project that scripts/demo builds. Nothing in it knows about recut.
cmake_minimum_required(VERSION 3.16)
project(orbit CXX)

add_executable(orbit
  src/bodies.cpp
  src/escape.cpp
  src/main.cpp
  src/period.cpp
  src/report.cpp
  src/transfer.cpp
)
target_compile_features(orbit PRIVATE cxx_std_17)
target_include_directories(orbit PRIVATE include)
