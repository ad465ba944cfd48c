#pragma once

// A traced program tells the plugin where it is by closing these descriptors, which do not exist.
enum { kStart = -7001, kStop = -7002, kNextCall = -7003 };
