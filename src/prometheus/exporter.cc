#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <exception>
#include <optional>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "darpc/prometheus.h"
#include "prometheus/exposer.h"

namespace darpc {
namespace {

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

bool IsPort(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  return error == std::errc() && end == text.data() + text.size();
}

// The HTTP server has a wider syntax, in which a mistake such as a missing host means every
// interface.
absl::StatusOr<AddressList> Resolve(std::string_view address) {
  const size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (colon == std::string_view::npos || host.empty() || !IsPort(address.substr(colon + 1)) ||
      (!bracketed && host.find(':') != std::string_view::npos)) {
    return absl::InvalidArgumentError(
        "it needs the form HOST:PORT, as in 127.0.0.1:9464, with a port from 0 to 65535");
  }

  addrinfo hints = {};
  hints.ai_flags = AI_NUMERICSERV | (bracketed ? AI_NUMERICHOST : 0);
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string port(address.substr(colon + 1));
  if (const int error = getaddrinfo(std::string(host).c_str(), port.c_str(), &hints, &found)) {
    return absl::NotFoundError(absl::StrCat("name not found: ", gai_strerror(error)));
  }
  return AddressList(found, freeaddrinfo);
}

// Some builds of the HTTP server, Debian's among them, lack IPv6.
const addrinfo& PreferIpv4(const AddressList& list) {
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    if (entry->ai_family == AF_INET) return *entry;
  }
  return *list;
}

std::string NumericHost(const addrinfo& address) {
  std::array<char, NI_MAXHOST> host = {};
  getnameinfo(address.ai_addr, address.ai_addrlen, host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  return address.ai_family == AF_INET6 ? absl::StrCat("[", host.data(), "]") : host.data();
}

// The HTTP server does not tell why it cannot listen, so this asks the kernel again.
std::optional<std::string> WhyNotBindable(const addrinfo& address) {
  const int fd = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) return std::generic_category().message(errno);
  const int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const int error = bind(fd, address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
  close(fd);
  switch (error) {
    case 0:
      if (address.ai_family == AF_INET) return std::nullopt;
      return "prometheus-cpp's HTTP server was built without IPv6; give an IPv4 address";
    case EADDRINUSE:
      return "the port is in use; choose another, or 0 for any free one";
    case EADDRNOTAVAIL:
      return "it is not an address of this host";
    case EACCES:
      return "this process may not use the port; choose one above 1023";
    default:
      return std::generic_category().message(error);
  }
}

}  // namespace

absl::StatusOr<PrometheusExporter> PrometheusExporter::Start(std::string_view address,
                                                             const Server& server,
                                                             PrometheusOptions options) {
  return Start(address, &server, std::move(options));
}

absl::StatusOr<PrometheusExporter> PrometheusExporter::Start(std::string_view address,
                                                             PrometheusOptions options) {
  return Start(address, nullptr, std::move(options));
}

absl::StatusOr<PrometheusExporter> PrometheusExporter::Start(std::string_view address,
                                                             const Server* server,
                                                             PrometheusOptions options) {
  const auto failure = [address](absl::StatusCode code, absl::string_view why) {
    return absl::Status(code, absl::StrCat("cannot serve metrics on \"",
                                           absl::CHexEscape(std::string(address)), "\": ", why));
  };
  const absl::StatusOr<AddressList> found = Resolve(address);
  if (!found.ok()) return failure(found.status().code(), found.status().message());

  const addrinfo& chosen = PreferIpv4(*found);
  PrometheusExporter exporter;
  exporter.host_ = NumericHost(chosen);
  exporter.process_ = getpid();
  if (!exporter.host_.starts_with("127.") && exporter.host_ != "[::1]") options.max_connections = 0;
  exporter.collector_ = server != nullptr
                            ? std::make_shared<PrometheusCollector>(*server, std::move(options))
                            : std::make_shared<PrometheusCollector>(std::move(options));
  try {
    exporter.exposer_ = std::make_unique<prometheus::Exposer>(
        exporter.host_ + std::string(address.substr(address.rfind(':'))));
    exporter.exposer_->RegisterCollectable(exporter.collector_);
    exporter.port_ = static_cast<uint16_t>(exporter.exposer_->GetListeningPorts().at(0));
  } catch (const std::exception& error) {
    return failure(absl::StatusCode::kUnavailable, WhyNotBindable(chosen).value_or(error.what()));
  }
  return exporter;
}

PrometheusExporter::PrometheusExporter() = default;
PrometheusExporter::PrometheusExporter(PrometheusExporter&& other) noexcept = default;
PrometheusExporter& PrometheusExporter::operator=(PrometheusExporter&& other) noexcept = default;
PrometheusExporter::~PrometheusExporter() {
  // A forked child lacks the threads that the HTTP server would wait for.
  if (process_ != getpid()) std::ignore = exposer_.release();
}

std::string PrometheusExporter::url() const {
  return absl::StrCat("http://", host_, ":", port_, "/metrics");
}

}  // namespace darpc
