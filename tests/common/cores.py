"""What Linux says of Arm's cores. A core is its implementer and its part."""

A53, A55, A76 = (0x41, 0xD03), (0x41, 0xD05), (0x41, 0xD0B)


def cpuinfo(cores, features="fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid", first=0):
    return "".join(
        f"processor\t: {number}\nBogoMIPS\t: 38.40\nFeatures\t: {features}\n"
        f"CPU implementer\t: {implementer:#04x}\nCPU architecture: 8\nCPU variant\t: 0x0\n"
        f"CPU part\t: {part:#05x}\nCPU revision\t: 1\n\n"
        for number, (implementer, part) in enumerate(cores, first)
    )
