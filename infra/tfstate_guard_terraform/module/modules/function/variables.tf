variable "name" {
  description = "The name of the function and of its role."
  type        = string
}

variable "platform" {
  description = "What all of a guard's functions share."
  type = object({
    zip                  = string
    zip_hash             = string
    runtime              = string
    architecture         = string
    log_days             = number
    role_path            = string
    permissions_boundary = string
    arn                  = string # A format, which takes a service and a resource.
    tags                 = map(string)
  })
}

variable "definition" {
  description = "What is this function's own."
  type = object({
    description = string
    handler     = string
    memory_size = number
    timeout     = number
    environment = map(string)
  })
}

variable "inline_policies" {
  description = "Policy documents, by name."
  type        = map(string)
}

variable "managed_policies" {
  description = "Documents for which the role has no room."
  type        = list(string)
  default     = []
}
