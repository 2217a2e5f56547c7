#include "tools/darpc/doctor/format.h"

#include <algorithm>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace darpc::doctor {

std::string ErrorText(int error) { return std::generic_category().message(error); }

std::string MessageText(const absl::Status& status) { return std::string(status.message()); }

std::string TransportText(Transport transport) { return std::string(TransportName(transport)); }

std::string PortName(const std::string& device, int port) {
  return absl::StrCat(device, " port ", port);
}

std::string CallName(const SelfCall& call) {
  return absl::StrCat(TransportText(call.transport), " at ", call.host,
                      call.device.empty() ? "" : " (" + PortName(call.device, call.port) + ")");
}

std::string JoinAddress(Transport transport, const std::string& host, const std::string& port) {
  const bool ipv6 = host.find(':') != std::string::npos;
  return absl::StrCat(TransportText(transport), "://", ipv6 ? "[" + host + "]" : host, ":", port);
}

std::string ShellQuote(const std::string& text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("%+,-./:=@_").find(c) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

std::string AsRoot(const Host& host, const std::string& command) {
  return host.root ? command : "sudo " + command;
}

std::string RecreateSoftRoceCommand(const Host& host, const Device& device) {
  const std::string name = ShellQuote(device.name);
  return absl::StrCat(AsRoot(host, "rdma link delete " + name), " && ",
                      AsRoot(host, "rdma link add " + name), " type rxe netdev ",
                      ShellQuote(device.soft_roce_parent));
}

}  // namespace darpc::doctor
