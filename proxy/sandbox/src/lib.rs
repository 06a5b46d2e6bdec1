//! Throwaway MySQL and MariaDB servers on loopback.
