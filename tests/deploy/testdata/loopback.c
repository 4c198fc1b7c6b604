// TensorFlow's server has no authentication and listens on every interface, whatever
// address it is given. Preloaded, this keeps the tests' workers on 127.0.0.1.
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, const struct sockaddr* address, socklen_t size) {
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  if (address->sa_family == AF_INET) {
    v4 = *(const struct sockaddr_in*)address;
    v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address = (const struct sockaddr*)&v4;
  } else if (address->sa_family == AF_INET6) {
    v6 = *(const struct sockaddr_in6*)address;
    if (IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr)) {
      v6.sin6_addr = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    }
    address = (const struct sockaddr*)&v6;
  }
  return syscall(SYS_bind, fd, address, size);
}
